"""From a person's hand in a recording to the motion of a tool."""
