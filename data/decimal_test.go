package data_test

import (
	"errors"
	"flag"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/millrace-cdc/millrace/data"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")); err != nil {
		panic(err)
	}
	m.Run()
}

// decimals favours the powers of two at which the wire form grows and an int64 ends.
func decimals() *rapid.Generator[data.Decimal] {
	return rapid.Custom(func(t *rapid.T) data.Decimal {
		n := big.NewInt(rapid.OneOf(rapid.Int64(), rapid.Int64Range(-1, 1)).Draw(t, "n"))
		n.Lsh(n, rapid.SampledFrom([]uint{0, 7, 15, 55, 63, 64, 71, 127}).Draw(t, "shift"))
		n.Add(n, big.NewInt(rapid.Int64Range(-1, 1).Draw(t, "step")))
		return data.NewBigDecimal(n, rapid.Int32Range(-25, 45).Draw(t, "scale"))
	})
}

func powerOfTen(n int32) *big.Rat {
	power := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(n, -n))), nil))
	if n < 0 {
		return power.Inv(power)
	}
	return power
}

func ratOf(d data.Decimal) *big.Rat {
	return new(big.Rat).Mul(new(big.Rat).SetInt(d.Unscaled()), powerOfTen(-d.Scale()))
}

func TestDecimalText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := decimals().Draw(t, "d")
		want := ratOf(d)
		if got, _ := new(big.Rat).SetString(d.String()); got.Cmp(want) != 0 {
			t.Fatalf("%s is not %s", d, want)
		}
		if plain := string(d.AppendPlain([]byte("x"))); plain != "x"+want.FloatString(int(max(d.Scale(), 0))) {
			t.Fatalf("%s is %s without an exponent", d, plain)
		}
		if again, err := data.ParseDecimal(d.String()); err != nil || !again.Value().Equal(d.Value()) {
			t.Fatalf("%s parses as %s, %v", d, again, err)
		}
		if f, _ := want.Float64(); d.Float() != f {
			t.Fatalf("%s is the float %v, want %v", d, d.Float(), f)
		}
	})
}

func TestDecimalWireForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := decimals().Draw(t, "d")
		b := d.AppendUnscaled(nil)
		modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*len(b)))
		if new(big.Int).Mod(d.Unscaled(), modulus).Cmp(new(big.Int).SetBytes(b)) != 0 || (b[0] >= 0x80) != (d.Unscaled().Sign() < 0) {
			t.Fatalf("%x is not %s", b, d.Unscaled())
		}
		if len(b) > 1 && int8(b[0]) == int8(b[1])>>7 {
			t.Fatalf("%x has a needless first byte", b)
		}
		for range 10 { // others pad it
			if got := data.DecimalFromUnscaled(b, d.Scale()); !got.Value().Equal(d.Value()) {
				t.Fatalf("%x reads as %s, want %s", b, got, d)
			}
			b = append([]byte{byte(int8(b[0]) >> 7)}, b...)
		}
		if _, fits := d.Value().Decimal().Small(); fits != d.Unscaled().IsInt64() {
			t.Fatalf("%s: Small reports %v", d, fits)
		}
	})
}

func TestRescale(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := decimals().Draw(t, "d")
		scale := d.Scale() + rapid.Int32Range(-22, 22).Draw(t, "by")
		got, exact := d.Rescale(scale)
		if exact != new(big.Rat).Mul(ratOf(d), powerOfTen(scale)).IsInt() || exact && (got.Scale() != scale || ratOf(got).Cmp(ratOf(d)) != 0) {
			t.Fatalf("%s at scale %d is %s, %v", d, scale, got, exact)
		}
	})
}

func TestParseDecimalRefuses(t *testing.T) {
	for _, text := range []string{
		"", ".", "-", "+.", "1e", "e1", ".-1", "1.2.3", "1_000", "0x10", " 1", "NaN", "1e150001", "1e-150001", "1e99999999999",
		strings.Repeat("1", data.MaxDecimalDigits+1),
	} {
		if d, err := data.ParseDecimal(text); err == nil {
			t.Errorf("%.20q parses as %.20s", text, d)
		}
	}
}
