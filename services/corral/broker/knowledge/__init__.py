"""Each team's documents, in collections that can be searched by meaning and by words."""
