"""Starting, joining and growing Ray."""
