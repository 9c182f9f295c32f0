"""Batch mode: a run's calls go to the vendor in files, in rounds, and come back through the same ledger.

packing     a run's turn: pending calls become cached results and rows of `Batch`
tending     one batch's life at the vendor: upload, create, poll, cancel, close
collecting  a batch's replies become results
"""
