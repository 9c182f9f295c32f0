"""The rows of each export. `adjudica.exports` chooses among them and writes the file."""
