"""Pretreatments: steps that never see the lab values."""
