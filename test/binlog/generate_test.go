//go:build integration

package binlog_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// generated is a column of some type, and a way to write random values of it in SQL.
type generated struct {
	name, sqlType string
	value         func(*rand.Rand) string
}

func digits(r *rand.Rand, most int) string {
	text := "0"
	for range r.IntN(most + 1) {
		text += string(rune('0' + r.IntN(10)))
	}
	return text
}

func randomText(r *rand.Rand, most int) string {
	letters := []rune("az \"'\\/\n\t\x01<é€日😀")
	text := make([]rune, r.IntN(most+1))
	for i := range text {
		text[i] = letters[r.IntN(len(letters))]
	}
	return fmt.Sprintf("_utf8mb4 X'%x'", string(text))
}

func randomJSON(r *rand.Rand, depth int) string {
	var items []string
	switch kind := r.IntN(5 + 3*min(depth, 1)); kind {
	case 0:
		return fmt.Sprint(r.Int64() >> r.IntN(64) * int64(1-2*r.IntN(2)))
	case 1:
		return fmt.Sprintf("%e", r.NormFloat64()*[]float64{1, 1e-9, 1e12}[r.IntN(3)])
	case 2:
		return randomText(r, 200)
	case 3:
		return []string{"NULL", "TRUE", "FALSE", "18446744073709551615"}[r.IntN(4)]
	case 4:
		return "CAST(" + digits(r, 20) + "." + digits(r, 9) + " AS DECIMAL(30,10))"
	case 5:
		for range r.IntN(5) {
			items = append(items, randomJSON(r, depth-1))
		}
		return "JSON_ARRAY(" + strings.Join(items, ", ") + ")"
	default:
		for range r.IntN(5) {
			items = append(items, randomText(r, 4), randomJSON(r, depth-1))
		}
		return "JSON_OBJECT(" + strings.Join(items, ", ") + ")"
	}
}

// everyType has columns of each type. Its values are those on which Debezium is right.
func everyType() (columns []generated) {
	add := func(sqlType string, value func(*rand.Rand) string) {
		columns = append(columns, generated{fmt.Sprintf("c%d", len(columns)), sqlType, value})
	}
	for i, name := range []string{"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"} {
		bits := []int{8, 16, 24, 32, 64}[i]
		add(name, func(r *rand.Rand) string { return fmt.Sprint(int64(r.Uint64()) >> (64 - bits) >> r.IntN(2)) })
		add(name+" UNSIGNED", func(r *rand.Rand) string { return fmt.Sprint(r.Uint64() >> max(64-bits, 1)) })
	}
	add("FLOAT", func(r *rand.Rand) string { return fmt.Sprintf("%.4e", r.NormFloat64()*1e3) })
	add("DOUBLE", func(r *rand.Rand) string {
		return fmt.Sprintf("%.16e", r.NormFloat64()*[]float64{1, 1e-200, 1e200}[r.IntN(3)])
	})
	for _, size := range [][2]int{{1, 0}, {4, 4}, {9, 0}, {10, 2}, {18, 9}, {19, 1}, {27, 10}, {65, 30}} {
		add(fmt.Sprintf("DECIMAL(%d,%d)", size[0], size[1]), func(r *rand.Rand) string {
			return []string{"", "-"}[r.IntN(2)] + digits(r, size[0]-size[1]) + "." + digits(r, size[1])[1:]
		})
	}
	for _, bits := range []int{1, 7, 8, 17, 64} {
		add(fmt.Sprintf("BIT(%d)", bits), func(r *rand.Rand) string { return fmt.Sprintf("b'%b'", r.Uint64()>>(64-bits)) })
	}
	moment := func(from, to int, layout string) func(*rand.Rand) string {
		return func(r *rand.Rand) string {
			return time.Date(from+r.IntN(to-from), 1, 2+r.IntN(364), 0, 0, r.IntN(86399), 1000*r.IntN(1e6), time.UTC).Format("'" + layout + "'")
		}
	}
	add("YEAR", moment(1901, 2155, "2006"))
	add("DATE", moment(1700, 2250, time.DateOnly))
	for fraction := range 7 {
		add(fmt.Sprintf("TIME(%d)", fraction), moment(2000, 2001, "15:04:05.000000"))
		add(fmt.Sprintf("DATETIME(%d)", fraction), moment(1700, 2250, "2006-01-02 15:04:05.000000"))
		add(fmt.Sprintf("TIMESTAMP(%d) NULL", fraction), moment(1970, 2038, "2006-01-02 15:04:05.000000"))
	}
	for _, name := range []string{"CHAR(20)", "CHAR(255)", "VARCHAR(20)", "VARCHAR(300)", "TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT", "VARCHAR(20) CHARSET utf32"} {
		add(name, func(r *rand.Rand) string { return randomText(r, 20) })
	}
	for _, name := range []string{"BINARY(8)", "VARBINARY(8)", "VARBINARY(300)", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB"} {
		add(name, func(r *rand.Rand) string {
			return "X'" + fmt.Sprintf("%016x", r.Uint64()>>r.IntN(64))[:2*r.IntN(9)] + "'"
		})
	}
	labels := func(n int) (list []string) {
		for i := range n {
			list = append(list, fmt.Sprintf("'v%d'", i))
		}
		return list
	}
	add("ENUM("+strings.Join(labels(260), ",")+")", func(r *rand.Rand) string { return fmt.Sprint(1 + r.IntN(260)) })
	add("SET("+strings.Join(labels(40), ",")+")", func(r *rand.Rand) string { return fmt.Sprint(r.Uint64() >> (24 + r.IntN(40))) })
	add("JSON", func(r *rand.Rand) string { return "JSON_ARRAY(" + randomJSON(r, 3) + ")" })
	add("POINT", func(r *rand.Rand) string { return fmt.Sprintf("POINT(%g, %g)", r.NormFloat64(), r.NormFloat64()) })
	add("GEOMETRY", func(r *rand.Rand) string {
		return fmt.Sprintf("ST_GeomFromText('LINESTRING(%d 1, 2 3)', %d)", r.IntN(80), []int{0, 4326}[r.IntN(2)])
	})
	return columns
}

func createTable(name string, columns []generated) string {
	statement := "CREATE TABLE " + name + " (id INT PRIMARY KEY"
	for _, c := range columns {
		statement += ", " + c.name + " " + c.sqlType
	}
	return statement + ")"
}

// assignments gives each column a value, now and then NULL.
func assignments(r *rand.Rand, columns []generated) string {
	var parts []string
	for _, c := range columns {
		value := "NULL"
		if r.IntN(10) > 0 {
			value = c.value(r)
		}
		parts = append(parts, c.name+" = "+value)
	}
	return strings.Join(parts, ", ")
}
