package gale.host;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Encodes values as the Go package valuewire does: MessagePack in which Integer, Long, Float and Double stay apart.
 * It is written here because a library would share the class path with the user's own copy.
 */
final class MessagePack {
    static final int MAX_DEPTH = 100;

    private static final byte FIX_MAP = (byte) 0x80;
    private static final byte FIX_ARRAY = (byte) 0x90;
    private static final byte FIX_STR = (byte) 0xa0;
    private static final byte NIL = (byte) 0xc0;
    private static final byte FALSE = (byte) 0xc2;
    private static final byte TRUE = (byte) 0xc3;
    private static final byte BIN32 = (byte) 0xc6;
    private static final byte EXT8 = (byte) 0xc7;
    private static final byte EXT32 = (byte) 0xc9;
    private static final byte FLOAT32 = (byte) 0xca;
    private static final byte FLOAT64 = (byte) 0xcb;
    private static final byte UINT8 = (byte) 0xcc;
    private static final byte UINT16 = (byte) 0xcd;
    private static final byte UINT32 = (byte) 0xce;
    private static final byte UINT64 = (byte) 0xcf;
    private static final byte INT32 = (byte) 0xd2;
    private static final byte INT64 = (byte) 0xd3;
    private static final byte STR8 = (byte) 0xd9;
    private static final byte STR16 = (byte) 0xda;
    private static final byte STR32 = (byte) 0xdb;
    private static final byte ARRAY16 = (byte) 0xdc;
    private static final byte ARRAY32 = (byte) 0xdd;
    private static final byte MAP16 = (byte) 0xde;
    private static final byte MAP32 = (byte) 0xdf;

    private static final byte EXT_BIG_INTEGER = 1;
    private static final byte EXT_DECIMAL = 2;
    private static final byte EXT_TIMESTAMP = -1;
    private static final byte TIMESTAMP_BYTES = 12;

    private static final int MAX_FIX_COUNT = 15;
    private static final int MAX_FIX_STR = 31;
    private static final int MIN_FIX_INT = -32;
    /** The most bytes that a value takes before its content. */
    private static final int HEADER_BYTES = 16;

    private MessagePack() {}

    /** Says that a value has no form that other languages can read. */
    static final class UnsupportedValueException extends RuntimeException {
        private static final long serialVersionUID = 1;

        UnsupportedValueException(String message) {
            super(message, null, false, false);
        }
    }

    /** Writes a value if {@link #read} gives back an equal one of the same class. Otherwise it writes nothing. */
    static boolean writeExact(Frame out, Object value) {
        if (value instanceof String) {
            return writeString(out, (String) value, true);
        }
        ByteBuffer buffer = out.reserve(HEADER_BYTES);
        if (value instanceof Long) {
            long number = (Long) value;
            if (number >= MIN_FIX_INT && number <= Byte.MAX_VALUE) {
                buffer.put((byte) number);
            } else {
                buffer.put(INT64).putLong(number);
            }
        } else if (value instanceof Integer) {
            buffer.put(INT32).putInt((Integer) value);
        } else if (value == null) {
            buffer.put(NIL);
        } else if (value instanceof Double) {
            buffer.put(FLOAT64).putDouble((Double) value);
        } else if (value instanceof Float) {
            buffer.put(FLOAT32).putFloat((Float) value);
        } else if (value instanceof Boolean) {
            buffer.put((Boolean) value ? TRUE : FALSE);
        } else if (value instanceof byte[]) {
            byte[] bytes = (byte[]) value;
            out.reserve(HEADER_BYTES + bytes.length).put(BIN32).putInt(bytes.length).put(bytes);
        } else {
            return false;
        }
        return true;
    }

    /** Writes the nearest value that other languages have, or throws an UnsupportedValueException. */
    static void write(Frame out, Object value) {
        write(out, value, 0);
    }

    private static void write(Frame out, Object value, int depth) {
        if (value instanceof CharSequence || value instanceof Character) {
            writeString(out, value.toString(), false);
        } else if (value instanceof Short || value instanceof Byte) {
            writeExact(out, ((Number) value).intValue());
        } else if (value instanceof BigInteger) {
            writeDigits(out, EXT_BIG_INTEGER, value.toString());
        } else if (value instanceof BigDecimal) {
            writeDigits(out, EXT_DECIMAL, ((BigDecimal) value).toPlainString());
        } else if (value instanceof Instant || value instanceof Date) {
            Instant time = value instanceof Instant ? (Instant) value : instantOf((Date) value);
            out.reserve(HEADER_BYTES).put(EXT8).put(TIMESTAMP_BYTES).put(EXT_TIMESTAMP).putInt(time.getNano()).putLong(time.getEpochSecond());
        } else if (value instanceof Collection || value instanceof Map) {
            writeCollection(out, value, depth + 1);
        } else if (!writeExact(out, value)) {
            throw new UnsupportedValueException("it holds a " + value.getClass().getTypeName() + ", which only Java can read; "
                + "emit strings, numbers, booleans, byte arrays and times, or lists and maps of those");
        }
    }

    /** java.sql.Date and java.sql.Time refuse toInstant, and only java.sql.Timestamp has more than milliseconds. */
    private static Instant instantOf(Date date) {
        return date instanceof java.sql.Timestamp ? date.toInstant() : Instant.ofEpochMilli(date.getTime());
    }

    private static void writeCollection(Frame out, Object collection, int depth) {
        if (depth >= MAX_DEPTH) {
            throw new UnsupportedValueException("it nests deeper than " + MAX_DEPTH + " levels");
        }
        int countAt = out.reserve(HEADER_BYTES).put(collection instanceof Map ? MAP32 : ARRAY32).position();
        out.reserve(Integer.BYTES).putInt(0);
        // The items are counted as they are written, since a concurrent collection may differ from its size.
        int count = 0;
        for (Object item : collection instanceof Map ? ((Map<?, ?>) collection).entrySet() : (Collection<?>) collection) {
            if (collection instanceof Map) {
                write(out, ((Map.Entry<?, ?>) item).getKey(), depth);
                write(out, ((Map.Entry<?, ?>) item).getValue(), depth);
            } else {
                write(out, item, depth);
            }
            count++;
        }
        out.reserve(0).putInt(countAt, count);
    }

    private static void writeDigits(Frame out, byte type, String digits) {
        byte[] bytes = digits.getBytes(StandardCharsets.US_ASCII);
        out.reserve(HEADER_BYTES + bytes.length).put(EXT32).putInt(bytes.length).put(type).put(bytes);
    }

    /** With exact, it refuses text with surrogates, since UTF-8 cannot hold an unpaired one. */
    private static boolean writeString(Frame out, String text, boolean exact) {
        int length = text.length();
        if (length <= MAX_FIX_STR && writeShortAscii(out, text)) {
            return true;
        }
        for (int i = 0; exact && i < length; i++) {
            if (Character.isSurrogate(text.charAt(i))) {
                return false;
            }
        }
        byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
        out.reserve(HEADER_BYTES + bytes.length).put(STR32).putInt(bytes.length).put(bytes);
        return true;
    }

    /** Most keys are short and ASCII, and this way they cost no array. */
    private static boolean writeShortAscii(Frame out, String text) {
        int length = text.length();
        ByteBuffer buffer = out.reserve(1 + length);
        byte[] bytes = buffer.array();
        int start = buffer.position() + 1;
        int bits = 0;
        for (int i = 0; i < length; i++) {
            char c = text.charAt(i);
            bits |= c;
            bytes[start + i] = (byte) c;
        }
        if (bits > Byte.MAX_VALUE) {
            return false;
        }
        bytes[start - 1] = (byte) (FIX_STR | length);
        buffer.position(start + length);
        return true;
    }

    /** Reads one value. It throws a RuntimeException if the bytes are damaged. */
    static Object read(ByteBuffer in) {
        return read(in, 0);
    }

    private static Object read(ByteBuffer in, int depth) {
        byte format = in.get();
        if ((format & ~MAX_FIX_STR) == FIX_STR) {
            return readString(in, format & MAX_FIX_STR);
        }
        return format >= MIN_FIX_INT ? (Object) (long) format : readOther(in, format, depth);
    }

    private static Object readOther(ByteBuffer in, byte format, int depth) {
        switch (format) {
            case NIL: return null;
            case FALSE: return false;
            case TRUE: return true;
            case INT32: return in.getInt();
            case INT64: return in.getLong();
            case FLOAT32: return in.getFloat();
            case FLOAT64: return in.getDouble();
            case STR8: return readString(in, Byte.toUnsignedInt(in.get()));
            case STR32: return readString(in, in.getInt());
            case BIN32: return readBytes(in);
            case EXT8: return readExtension(in, Byte.toUnsignedInt(in.get()));
            case EXT32: return readExtension(in, in.getInt());
            case ARRAY32: return readList(in, in.getInt(), depth + 1);
            case MAP32: return readMap(in, in.getInt(), depth + 1);
            default: return readCompact(in, format, depth);
        }
    }

    /** Reads the formats that only the worker's messages have. */
    private static Object readCompact(ByteBuffer in, byte format, int depth) {
        switch (format) {
            case UINT8: return Byte.toUnsignedLong(in.get());
            case UINT16: return Short.toUnsignedLong(in.getShort());
            case UINT32: return Integer.toUnsignedLong(in.getInt());
            case UINT64: return in.getLong();
            case STR16: return readString(in, Short.toUnsignedInt(in.getShort()));
            case ARRAY16: return readList(in, Short.toUnsignedInt(in.getShort()), depth + 1);
            case MAP16: return readMap(in, Short.toUnsignedInt(in.getShort()), depth + 1);
            default:
        }
        switch (format & ~MAX_FIX_COUNT) {
            case FIX_ARRAY: return readList(in, format & MAX_FIX_COUNT, depth + 1);
            case FIX_MAP: return readMap(in, format & MAX_FIX_COUNT, depth + 1);
            default: throw new IllegalArgumentException("a value has the unknown format " + format);
        }
    }

    /** Returns a count of things that each take at least a byte, so that a false one cannot exhaust the heap. */
    static int checkCount(ByteBuffer in, int count) {
        if (count < 0 || count > in.remaining()) {
            throw new IllegalArgumentException("a value declares more than its frame holds");
        }
        return count;
    }

    private static String readString(ByteBuffer in, int length) {
        int start = in.position();
        in.position(start + checkCount(in, length));
        return new String(in.array(), start, length, StandardCharsets.UTF_8);
    }

    /** Reads a length of four bytes, and then that many. */
    static byte[] readBytes(ByteBuffer in) {
        byte[] bytes = new byte[checkCount(in, in.getInt())];
        in.get(bytes);
        return bytes;
    }

    private static Object readExtension(ByteBuffer in, int length) {
        switch (in.get()) {
            case EXT_BIG_INTEGER: return new BigInteger(readString(in, length));
            case EXT_DECIMAL: return new BigDecimal(readString(in, length));
            case EXT_TIMESTAMP:
                int nanos = in.getInt();
                return Instant.ofEpochSecond(in.getLong(), nanos);
            default: throw new IllegalArgumentException("a value has an unknown extension type");
        }
    }

    static List<Object> readList(ByteBuffer in, int count, int depth) {
        if (depth > MAX_DEPTH) {
            throw new IllegalArgumentException("a value nests too deeply");
        }
        List<Object> items = new ArrayList<>(checkCount(in, count));
        for (int i = 0; i < count; i++) {
            items.add(read(in, depth));
        }
        return items;
    }

    private static Map<Object, Object> readMap(ByteBuffer in, int count, int depth) {
        List<Object> items = readList(in, 2 * checkCount(in, count), depth);
        Map<Object, Object> map = new HashMap<>();
        for (int i = 0; i < items.size(); i += 2) {
            map.put(items.get(i), items.get(i + 1));
        }
        return map;
    }
}
