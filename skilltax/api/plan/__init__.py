"""The `plan` verb: what a sweep would run, cost and be able to show. It spends nothing."""
