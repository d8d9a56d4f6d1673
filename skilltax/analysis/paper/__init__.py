"""A study beside the published figures of Tank and Nama, and all that sets the two apart."""
