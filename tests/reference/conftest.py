collect_ignore = ["generator"]  # scripts that need R, not tests
