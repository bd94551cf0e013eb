package ddl

import (
	"cmp"
	"encoding/hex"
	"math/big"
	"strings"
	"unicode/utf8"
)

// epoch is what Debezium gives as the default of a column that defaults to the current time.
const epoch = "1970-01-01 00:00:00"

// definition is a column as a statement gives it.
type definition struct {
	Column
	primary, unique bool
	// first or after places it, in ALTER TABLE.
	first bool
	after string
}

func (p *parser) definition() *definition {
	d := &definition{Column: Column{Name: p.name(), Length: Unset, Scale: Unset, Optional: true}}
	p.dataType(d)
	for !p.atItemEnd() && !p.is("PARTITION", "REMOVE") {
		p.attribute(d)
	}
	if d.Optional {
		d.HasDefault = true
	}
	return d
}

func (p *parser) dataType(d *definition) {
	d.Type = strings.ToUpper(p.name())
	for followers := typeFollowers(d.Type); p.takeAny(followers...); followers = typeFollowers(strings.ToUpper(p.last.value)) {
		if p.take("SET") { // LONG CHARACTER SET latin1
			d.Charset = strings.ToLower(p.name())
			break
		}
		d.Type += " " + strings.ToUpper(p.last.value)
	}
	kind := d.Kind()
	if kind == Unknown {
		p.fail("a type")
	}
	if kind == Enum || kind == Set {
		p.labels(d, kind)
	} else if p.take("(") {
		if d.Length = p.integer(); p.take(",") {
			d.Scale = p.integer()
		}
		p.expect(")")
	}
	national := strings.HasPrefix(d.Type, "N") && kind != Decimal
	switch {
	case d.Type == "SERIAL":
		d.Type = "BIGINT UNSIGNED"
		d.serial()
	case kind == Real && p.mode.RealAsFloat:
		d.Type = "FLOAT"
	case kind == Decimal:
		if d.Scale = max(d.Scale, 0); d.Length <= 0 {
			d.Length = 10
		}
	case d.Length == Unset && (kind == Bit || kind == Char && national):
		d.Length = 1
	}
	if national {
		d.Charset = "utf8"
	}
	p.signedness(d)
}

// typeFollowers returns the words that may continue a type's name.
func typeFollowers(word string) []string {
	switch word {
	case "DOUBLE":
		return []string{"PRECISION"}
	case "NATIONAL", "LONG":
		return []string{"CHAR", "CHARACTER", "VARCHAR", "VARCHARACTER", "VARBINARY"}
	case "CHAR", "CHARACTER", "NCHAR":
		return []string{"VARYING", "VARCHAR", "VARCHARACTER"}
	}
	return nil
}

func (p *parser) signedness(d *definition) {
	suffix := ""
	for p.takeAny("SIGNED", "UNSIGNED", "ZEROFILL") {
		if given := strings.ToUpper(p.last.value); given == "ZEROFILL" {
			suffix = " UNSIGNED ZEROFILL"
		} else if len(given) >= len(suffix) { // UNSIGNED wins over SIGNED
			suffix = " " + given
		}
	}
	d.Type += suffix
}

func (d *definition) serial() { d.Optional, d.unique, d.Automatic = false, true, true }

func (p *parser) labels(d *definition, kind Kind) {
	for p.expect("("); p.err == nil; {
		if digits, base := p.binaryLiteral(); base == 16 {
			label, _ := hex.DecodeString(digits)
			d.Labels = append(d.Labels, quoteText(string(label)))
		} else {
			d.Labels = append(d.Labels, p.literal())
		}
		if !p.take(",") {
			break
		}
	}
	p.expect(")")
	if d.Length = 1; kind == Set {
		d.Length = 2*len(d.Labels) - 1
	}
}

func (p *parser) attribute(d *definition) {
	if charset, found := p.charset(); found {
		if d.Kind().hasCharset() {
			d.Charset = cmp.Or(d.Charset, charset)
		}
		return
	}
	switch {
	case p.take("NOT", "NULL"):
		d.Optional = false
	case p.take("NULL"):
		d.Optional = !d.primary
	case p.take("SERIAL", "DEFAULT", "VALUE"):
		d.serial()
	case p.take("DEFAULT"):
		d.Default, d.HasDefault = p.defaultValue(d.Kind()), true
	case p.take("AUTO_INCREMENT"), p.take("ON", "UPDATE"):
		d.Automatic = true
	case p.take("UNIQUE"):
		p.take("KEY")
		d.unique = true
	case p.take("KEY"):
		d.primary, d.Optional = true, false
	case p.take("COMMENT"):
		d.Comment = p.comment()
	case p.take("BINARY"):
		d.Type += " BINARY"
	case p.take("ASCII"):
		d.Charset = "latin1"
	case p.take("UNICODE"):
		d.Charset = "ucs2"
	case p.take("BYTE"):
		d.Charset = "binary"
	case p.take("FIRST"):
		d.first = true
	case p.take("AFTER"):
		d.after = p.name()
	case p.take("REFERENCES"):
		p.reference()
	case p.take("CONSTRAINT"):
		if !p.is("CHECK") {
			p.name()
		}
	case p.takeAny("COLUMN_FORMAT", "STORAGE"): // each may be followed by DEFAULT
		p.skip()
	default:
		p.skip()
	}
}

// reference passes what follows REFERENCES, whose NULL and DEFAULT are not the column's.
func (p *parser) reference() {
	if p.tableID(); p.is("(") {
		p.skip()
	}
	for p.take("MATCH") || p.take("ON", "DELETE") || p.take("ON", "UPDATE") {
		p.takeAny("SET", "NO")
		p.skip()
	}
}

// defaultValue returns nil for NULL and for an expression.
func (p *parser) defaultValue(kind Kind) *string {
	sign := ""
	if p.takeAny("-", "+") {
		sign = p.last.value
	}
	if p.token.kind == word && p.token.value[0] == '_' || p.is("N", "DATE", "TIME", "TIMESTAMP") {
		p.advance() // a character set or a type, before a literal
	}
	if digits, base := p.binaryLiteral(); base != 0 {
		return respell(digits, base, kind)
	}
	switch {
	case p.token.kind == number && kind == Bit:
		return respell(p.advance().value, 10, kind)
	case p.token.kind == number, p.is("TRUE", "FALSE"):
		return new(sign + p.advance().value)
	case p.token.kind == text:
		value := sign
		for p.token.kind == text {
			value += *p.comment()
		}
		return &value
	case p.takeAny("CURRENT_TIMESTAMP", "NOW", "LOCALTIME", "LOCALTIMESTAMP"):
		if p.is("(") {
			p.skip()
		}
		return new(epoch)
	}
	p.skip()
	return nil
}

// binaryLiteral reads x'0A', 0x0A, b'101' or 0b101. The base is 0 if none of them comes.
func (p *parser) binaryLiteral() (digits string, base int) {
	written := p.token.value
	switch {
	case p.token.kind != word:
		return "", 0
	case p.takeAny("X", "B"):
		digits = *p.comment()
	case strings.HasPrefix(written, "0x"), strings.HasPrefix(written, "0b"):
		written, digits = written[1:], p.advance().value[2:]
	default:
		return "", 0
	}
	if written[0]|0x20 == 'x' {
		return digits, 16
	}
	return digits, 2
}

// respell gives a binary literal the form that the column's other defaults have.
func respell(digits string, base int, kind Kind) *string {
	n, ok := new(big.Int).SetString(digits, base)
	switch {
	case kind == Bit && base == 2:
		return &digits
	case !ok:
		return nil
	case kind == Bit:
		return new(n.Text(2))
	case kind <= Year:
		return new(n.String())
	}
	bits := len(digits)
	if base == 16 {
		bits *= 4
	}
	if raw := n.FillBytes(make([]byte, (bits+7)/8)); utf8.Valid(raw) {
		return new(string(raw))
	}
	return nil
}
