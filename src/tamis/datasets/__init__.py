"""From a path, a data frame or a project to texts and labels."""
