"""The core: plugins, formulas, designs and searches. It imports none of the layers around it."""
