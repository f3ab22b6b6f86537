"""Carries out one component's plan: compute, check, hand over."""
