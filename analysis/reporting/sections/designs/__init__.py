"""What a report says only of some designs and kinds of fit."""
