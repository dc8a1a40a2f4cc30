"""The stage declarations, one module per topic. `pipeline.graph` lists them."""
