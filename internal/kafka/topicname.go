package kafka

import "regexp"

// TopicNameRule words what [ValidTopicName] accepts.
const TopicNameRule = "up to 249 letters, digits, dots, underscores and hyphens"

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// ValidTopicName reports whether Kafka allows a topic of this name.
func ValidTopicName(name string) bool {
	return topicName.MatchString(name) && name != "." && name != ".."
}
