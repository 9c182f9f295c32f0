"""The pages that show people's and judges' work together."""
