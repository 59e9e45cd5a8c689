"""The parts of a model file. Each module has the function that writes a part beside the one that reads it."""
