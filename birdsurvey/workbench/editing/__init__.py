"""What a person changes on the map: dots, polygons, and taking either back."""
