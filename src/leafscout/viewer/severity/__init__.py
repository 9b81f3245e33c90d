"""The viewer's part for the results of `severity`: looking, correcting and teaching."""
