"""Raw drone photos: sorting them into flights, and placing each on flat ground."""
