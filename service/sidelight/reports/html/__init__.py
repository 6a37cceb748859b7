"""The pictures and the page that show a study in a browser."""
