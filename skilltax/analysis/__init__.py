"""From trials to a report, a gate's checks or a comparison. It renders nothing."""
