"""The HTML pages for farmers, experts and administrators."""
