"""`assayline demo`: the real trainer, station and dashboard, around an emulated instrument.

Every part is a thread of the one process, so nothing can outlive it, however it ends.
"""
