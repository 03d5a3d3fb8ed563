"""The fields, mixins and protocols that make records behave as memories."""
