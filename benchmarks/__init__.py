"""ingot beside its peers; scripts/bench runs this."""
