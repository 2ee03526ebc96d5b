"""From a list of shots or picks to a file: at once, or as a job whose result is kept a day."""
