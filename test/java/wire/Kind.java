package wire;

/** The tags of values, in the order of data.Kind. */
enum Kind {
    NULL, BOOL, INT8, INT16, INT32, INT64, FLOAT32, FLOAT64, NUMBER, STRING, BYTES, DECIMAL, INSTANT, ARRAY, MAP, STRUCT
}
