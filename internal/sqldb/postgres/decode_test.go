package postgres

import (
	"maps"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace-cdc/millrace/data"
)

func TestNumericsThatPgxEncodes(t *testing.T) {
	random, types := rand.New(rand.NewPCG(1, 2)), pgtype.NewMap()
	for range 20_000 {
		unscaled := big.NewInt(int64(random.Uint64()) >> random.IntN(64))
		if random.IntN(3) == 0 {
			unscaled.Mul(unscaled, big.NewInt(random.Int64()>>random.IntN(63)))
		}
		scale := random.Int32N(50) - 10
		wanted := scale + random.Int32N(3)*random.Int32N(70)
		encoded, err := types.Encode(pgtype.NumericOID, pgtype.BinaryFormatCode, pgtype.Numeric{Int: unscaled, Exp: -scale, Valid: true}, nil)
		if err != nil {
			t.Fatal(err)
		}
		want, _ := data.NewBigDecimal(unscaled, scale).Rescale(wanted)
		decoded, finite := decimalOf(encoded, wanted)
		if got, exact := decoded.Rescale(wanted); !finite || !exact || got.String() != want.String() {
			t.Fatalf("got %v, want %v", decoded, want)
		}
	}
}

func TestBarrierFollowsATransactionThatIsPreparedUnderAnotherName(t *testing.T) {
	type transactions = map[string]int32
	for _, c := range []struct{ noted, open, want transactions }{
		{transactions{"3/7": 41}, transactions{"3/7": 41, "4/1": 42, "-1/900": 0}, transactions{"3/7": 41}},
		{transactions{"3/7": 41}, transactions{"3/8": 41, "-1/900": 0}, transactions{"-1/900": 0}},
		{transactions{"-1/900": 0}, transactions{"3/8": 41, "-1/901": 0}, transactions{}},
	} {
		if got := stillOpen(c.noted, maps.Clone(c.open)); !maps.Equal(got, c.want) {
			t.Errorf("of %v with %v open: got %v", c.noted, c.open, got)
		}
	}
}
