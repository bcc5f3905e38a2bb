"""What both packages stand on: errors, checks of arguments, safe files and the command line."""
