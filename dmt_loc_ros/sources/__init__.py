"""Bags, folders and live messages in, frames out."""
