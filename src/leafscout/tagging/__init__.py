"""Training, evaluation and export of taggers, which give photos a category and a diagnosis."""
