"""Post what the outbox holds to the webhooks that rules name."""
