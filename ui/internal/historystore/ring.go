package historystore

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"time"
)

// A ring is a ring buffer within a series' file, with one record for each step of time. A record's position follows
// from its time, so the file needs no index and never grows past its size, and each write replaces a record that has
// expired.
type ring struct {
	stepSecs, records uint32
	offset            int64
}

const (
	// A record has a time, the bits of the known fields, the values and a checksum.
	recordBytes = 4 * (int(fieldCount) + 3)

	fineSecs, coarseSecs = 30, 300
	fineRecords          = 24 * 3600 / fineSecs
	coarseRecords        = uint32(Retention/time.Second) / coarseSecs
	blockBytes           = 4096
	// seriesBytes is the most that one file takes on disk.
	seriesBytes = (int64(fineRecords+coarseRecords)*int64(recordBytes)/blockBytes + 1) * blockBytes
)

// rings are the two resolutions of a series: 30 seconds for a day, and 5 minutes for a week.
var rings = [2]ring{{fineSecs, fineRecords, 0}, {coarseSecs, coarseRecords, int64(fineRecords * recordBytes)}}

func (r ring) write(file io.WriterAt, p Point) error {
	record := binary.BigEndian.AppendUint32(make([]byte, 0, recordBytes), p.Time)
	record = binary.BigEndian.AppendUint32(record, p.known)
	for _, value := range p.values {
		record = binary.BigEndian.AppendUint32(record, math.Float32bits(value))
	}
	record = binary.BigEndian.AppendUint32(record, crc32.ChecksumIEEE(record))
	_, err := file.WriteAt(record, r.offset+int64(p.Time/r.stepSecs%r.records)*int64(recordBytes))
	return err
}

// read returns the points whose steps begin in a span of time, oldest first.
func (r ring) read(file []byte, from, to uint32) (points []Point, damaged bool) {
	own := file[min(int(r.offset), len(file)):min(int(r.offset)+int(r.records)*recordBytes, len(file))]
	for record := range slices.Chunk(own, recordBytes) {
		switch p, valid := decodeRecord(record); {
		case !valid:
			// A place that was never written holds zeros.
			damaged = damaged || slices.Max(record) != 0
		case from <= p.Time && p.Time <= to:
			points = append(points, p)
		}
	}
	slices.SortFunc(points, func(a, b Point) int { return int(int64(a.Time) - int64(b.Time)) })
	return points, damaged
}

func decodeRecord(record []byte) (p Point, valid bool) {
	word := func(i int) uint32 { return binary.BigEndian.Uint32(record[4*i:]) }
	if len(record) < recordBytes || word(recordBytes/4-1) != crc32.ChecksumIEEE(record[:recordBytes-4]) {
		return p, false
	}
	p.Time = word(0)
	for f := range fieldCount {
		if word(1)&(1<<f) != 0 {
			p.Set(f, float64(math.Float32frombits(word(2+int(f)))))
		}
	}
	return p, true
}
