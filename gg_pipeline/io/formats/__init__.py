"""One module for each recording format. `registry` lists them."""
