"""Turn a path, a data frame or a project into texts and labels for training and evaluation."""
