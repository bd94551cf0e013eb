package registry

// PicksSchema reports whether the config picks the schema for writing, so that the record's own is neither registered nor looked up.
func (c *Client) PicksSchema() bool { return !c.autoRegister && (c.useID >= 0 || c.useLatest) }
