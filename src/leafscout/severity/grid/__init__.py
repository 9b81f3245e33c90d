"""The rows and columns of organs that are laid out in a grid."""
