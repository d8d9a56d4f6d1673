"""Text, YAML, numbers and tables, as people save them."""
