"""Word lists, and the means to compare words. The lists are the TOML files in this folder."""
