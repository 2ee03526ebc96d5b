"""Name, list, watch and open the files and URLs that footage comes from."""
