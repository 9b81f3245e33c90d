"""The viewer: a local web application to check, correct, teach from and label results."""
