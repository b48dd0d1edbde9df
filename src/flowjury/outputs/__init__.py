"""Results for people and for other tools: text, alerts, pages and charts."""
