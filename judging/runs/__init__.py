"""A run is rows of pending calls. Short chunks claim them with expiring leases and store each result as it arrives."""
