"""One function for each verb. Each returns a result, and prints nothing."""
