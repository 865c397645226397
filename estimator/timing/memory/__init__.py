"""Turns the counts of a launch into DRAM traffic and buffer footprints.

addresses.py        addresses at a sample's points, with a model of loaded indices
windows.py          consecutive requests, in the order of the pipeline
requests.py         the addresses and guards of each LSU in those windows
access_patterns.py  what one LSU's window shows on its own
interleaving.py     the windows of all LSUs, through the memory system
lsu_profiles.py     the traffic of each LSU per request, from its windows
traffic.py          from those profiles to the totals of a launch
arbiters.py         the load on the banks of arbitrated on-chip memories
footprints.py       the bytes that a launch spans, and the host transfers
"""
