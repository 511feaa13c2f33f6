"""Who said each text, and where each value of a call stands. It states facts, and gives no verdict."""
