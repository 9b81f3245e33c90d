"""The user's corrections of tissue and leaves, which the viewer stores and every run applies."""
