"""The second look's geometry: railway rules, fitted feet and their uncertainty."""
