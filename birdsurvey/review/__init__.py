"""A person's check of a sample: the plots, the estimate and the web page."""
