//go:build integration

package transforms

import (
	"fmt"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

const shortYear = "dd/MM/yy"

// fixedDates returns patterns, each with texts to parse.
func fixedDates() [][]string {
	return [][]string{
		{"yyyy-MM-dd", "2024-02-30", "0000-00-00", "2024-13-45", "24-1-2", "2024-01-02T10:00", " 2024-\t1- 2", "2024-01", "-5-1-1", "1582-10-10", "1500-02-29", "", "+2024-01-01"},
		{"yyyyMMddHHmmss", "20240102030405", "2024010203045", "2024", "2024 102030405"},
		{"yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2024-01-02T03:04:05.678+05:30", "2024-01-02T03:04:05.678-0530", "2024-01-02T03:04:05.678+24:00", "2024-01-02T03:04:05.678z"},
		{"HH:mmX", "10:00+05", "10:00-0530", "10:00+5"}, {"HH:mmXX", "10:00-0530", "10:00+05:30", "10:00+0560"},
		{"yyyy-MM-dd HH:mm Z", "2024-01-02 10:00 -0800", "2024-01-02 10:00 GMT+5:30", "2024-01-02 10:00 gmt-11:00", "2024-01-02 10:00 GMT", "2024-01-02 10:00 +05:30", "2024-01-02 10:00 Z"},
		append([]string{"EEE MMM dd HH:mm:ss yyyy zzz"}, prefixed("tuesday JULY 02 10:00:00 2024 ", "UTC EST EDT CST CDT MST MDT PST PDT WET WEST CET CEST EET EEST JST nope")...),
		{shortYear, "01/02/03", "01/02/85", "01/02/3", "01/02/003", "01/02/-3"}, {"h:mm a", "12:00 am", "12:30 PM", "0:10 pm", "13:00 PM", "1:00 xm"},
		{"k", "24", "25"}, {"YYYY-'W'ww-u", "2020-W53-7", "2021-W01-1", "2021-W01-0", "2021-W01-9", "2021-W01-15", "2021-W01--3"}, {"yyyy-MM F E", "2024-02 -1 Thu", "2024-02 0 Thu"},
		{"yyyy-DDD", "1582-300", "2023-400"}, {"MMM d, yyyy G", "Sept 1, 2020 AD", "mar 15, 44 bc"}, {"YYYYMMdd"}, {"'o''clock' '' é年"}, {""},
		{"yyyy-MM-ddTHH"}, {"yyyy 'open"}, {"XXXX"}, {"uuuu-qq"},
	}
}

func prefixed(prefix, words string) (texts []string) {
	for word := range strings.FieldsSeq(words) {
		texts = append(texts, prefix+word)
	}
	return texts
}

func (g *generator) dateCases(n int) (cases []Case) {
	fixed := fixedDates()
	for i := range n {
		texts := []string{g.datePattern()}
		if i < len(fixed) {
			texts = fixed[i]
		}
		pattern, texts := texts[0], texts[1:]
		c := Case{Subject: "date", Config: map[string]string{"pattern": pattern}}
		for range 8 {
			c.Inputs = append(c.Inputs, g.encode(g.millis()))
		}
		// What two digits of a year mean depends on the day, and recorded answers must last.
		if compiled, err := java.CompileDatePattern(pattern); err == nil && !compiled.MixesWeekYear() && pattern != shortYear {
			for range 8 {
				texts = append(texts, g.damage(string(compiled.Append(nil, g.millis()))))
			}
		}
		for _, text := range texts {
			c.Inputs = append(c.Inputs, g.encode(text))
		}
		cases = append(cases, c)
	}
	return cases
}

func (g *generator) datePattern() string {
	return g.repeat(1, 6, func() string {
		return pick(g, strings.Fields(`G yyyy yyyy yyy YYYY M MM MM MMM MMMM LL LLL w ww W D DDD d dd dd F E EEEE u a H HH k K h hh m mm ss S SSS`)...) +
			pick(g, "-", "-", " ", ":", "/", "'T'", "''")
	}) + pick(g, "", "", "", "z", "zzzz", "Z", "X", "XXX")
}

// millis favours the turn of the year, and the change of calendar.
func (g *generator) millis() int64 {
	year, spread := 1900+g.IntN(200), 366
	switch g.IntN(8) {
	case 0, 1:
		spread = 8
	case 2:
		year = 1582 + g.IntN(2)
	case 3:
		year = g.IntN(12_000) - 2000
	case 4:
		year, spread = pick(g, -5, 4, 1500, 1582, 1583, 1584, 1970), 20
	}
	return time.Date(year, 1, g.IntN(2*spread)-spread, 0, 0, 0, 0, time.UTC).UnixMilli() + pick(g, 0, data.MillisPerDay/2, g.Int64N(data.MillisPerDay), g.Int64N(data.MillisPerDay))
}

// damage sometimes changes a digit, so that fields leave their range, or cuts or extends the text.
func (g *generator) damage(text string) string {
	runes := []rune(text)
	switch at, harm := g.IntN(len(runes)+1), g.IntN(12); {
	case harm == 0:
		return string(runes[:at])
	case harm == 1:
		return text + " and more"
	case at < len(runes) && runes[at] >= '0' && runes[at] <= '9':
		return fmt.Sprint(string(runes[:at]), g.IntN(10), string(runes[at+1:]))
	default:
		return text
	}
}
