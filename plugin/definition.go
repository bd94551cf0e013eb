package plugin

import (
	"log/slog"
	"math"
)

// OptionType is the type of an option, under the name that Connect's REST API shows.
type OptionType string

// The option types.
const (
	TypeString   OptionType = "STRING"
	TypePassword OptionType = "PASSWORD"
	TypeBoolean  OptionType = "BOOLEAN"
	TypeShort    OptionType = "SHORT"
	TypeInt      OptionType = "INT"
	TypeLong     OptionType = "LONG"
	TypeList     OptionType = "LIST"
	TypeClass    OptionType = "CLASS"
)

// Support says what becomes of an option that the Java counterpart has.
type Support uint8

// The kinds of support.
const (
	Honoured Support = iota
	// Ignored options have no meaning here. They are accepted, with a notice.
	Ignored
	// Refused options are a fault.
	Refused
)

// Definition is the declaration of one option.
type Definition struct {
	Key  string
	Type OptionType
	Doc  string
	// Group is the heading under which forms and docs show the option.
	Group   string
	Support Support
	// Default is the default as text, if HasDefault.
	Default    string
	HasDefault bool
	Required   bool
	Important  bool
	// Prefix makes Key the start of a family of keys.
	Prefix bool
	// Choices are the allowed values, or the values to offer for a class.
	Choices []string
	// OldKeys are names from earlier releases that still work.
	OldKeys []string
	// Destination marks an option that decides where the config's secrets are sent.
	Destination bool
	min, max    int64
}

// Trait adds to an option's declaration.
type Trait func(*Definition)

// Required makes an absent or empty option a fault.
func Required(d *Definition) { d.Required, d.Important, d.HasDefault = true, true, false }

// Important puts an option among the first that a form shows.
func Important(d *Definition) { d.Important = true }

// NoDefault shows no default for an option whose absence has a meaning of its own; see [Options.Has].
func NoDefault(d *Definition) { d.HasDefault = false }

// Destination marks an option that decides where secrets are sent, such as a URL.
// A client that changes it must send the secrets again.
func Destination(d *Definition) { d.Destination = true }

// AtLeast sets a number's lowest value.
func AtLeast(n int64) Trait { return func(d *Definition) { d.min = n } }

// AtMost sets a number's highest value.
func AtMost(n int64) Trait { return func(d *Definition) { d.max = n } }

// Formerly accepts the option's names from earlier releases.
func Formerly(keys ...string) Trait { return func(d *Definition) { d.OldKeys = keys } }

// ShownAs gives the type that Connect's REST API shows, where it is not the one that the option is read as.
func ShownAs(t OptionType) Trait { return func(d *Definition) { d.Type = t } }

// Offering gives values for a form to offer, without restricting the option to them.
func Offering(values ...string) Trait { return func(d *Definition) { d.Choices = values } }

func int32Range(d *Definition) { d.min, d.max = math.MinInt32, math.MaxInt32 }

// Secret is a password or token. Printing or logging it shows a mask.
type Secret struct{ text *string }

// NewSecret wraps text.
func NewSecret(text string) Secret { return Secret{&text} }

// Reveal returns the text, to hand to a driver.
func (s Secret) Reveal() string {
	if s.text == nil {
		return ""
	}
	return *s.text
}

// Mask stands in for a secret in logs and replies, as it does in Connect's validation.
const Mask = "[hidden]"

// String returns the mask.
func (Secret) String() string { return Mask }

// LogValue returns the mask.
func (Secret) LogValue() slog.Value { return slog.StringValue(Mask) }
