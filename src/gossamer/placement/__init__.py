"""Decides which worker crawls which site, in pure code.

Site sizes are heavy-tailed, so hashing sites to workers would leave some idle. Also, a server answers
a nearby crawler sooner. So sites are placed by predicted load and by measured latency.
"""
