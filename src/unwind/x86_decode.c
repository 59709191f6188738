#include "unwind/x86_decode.h"

/*
 * These maps say what follows each opcode, in rows of 16. m: a ModRM byte. 1, 2: that many bytes.
 * z: 2 or 4 bytes, by operand size. v: the same, or 8. a: an address. b, Z: ModRM, then 1 or z. t,
 * T: like b and Z if the instruction is TEST, else like m. p: it is a prefix. x: not handled.
 */
static const char first_map[] = "mmmm1zxxmmmm1zxx"
				"mmmm1zxxmmmm1zxx"
				"mmmm1zpxmmmm1zpx"
				"mmmm1zpxmmmm1zpx"
				"xxxxxxxxxxxxxxxx"
				"................"
				"xxxmppppzZ1b...."
				"1111111111111111"
				"bZxbmmmmmmmmmmmm"
				"..........x....."
				"aaaa....1z......"
				"11111111vvvvvvvv"
				"bb2.xxbZx.xx.1xx"
				"mmmmxxx.mmmmmmmm"
				"11111111zzx1...."
				"p.pp..tT......mm";
static const char second_map[] = "mmmmx.....x.xmxx"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmxxxxmmmmmmmm"
				 "......x.mxbxxxxx"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm"
				 "bbbbmmm.xxxxmmmm"
				 "zzzzzzzzzzzzzzzz"
				 "mmmmmmmmmmmmmmmm"
				 "...mbmxx...mbmmm"
				 "mmmmmmmmmmbmmmmm"
				 "mmbmbbbm........"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm";

enum { REX_B = 1, REX_R = 4, REX_W = 8 };

static int64_t read_signed(struct cursor *c, size_t size)
{
	unsigned unused = 64 - 8 * size;
	return size ? (int64_t)(cursor_uint(c, size) << unused) >> unused : 0;
}

static void read_modrm(struct cursor *c, uint8_t rex, struct instruction *i)
{
	uint8_t modrm = cursor_u8(c), base = modrm & 7;

	i->has_modrm = true;
	i->mode = modrm >> 6;
	i->reg = (modrm >> 3 & 7) | (rex & REX_R ? 8 : 0);
	i->rm = base | (rex & REX_B ? 8 : 0);
	i->has_sib = i->mode != 3 && base == 4;
	if (i->has_sib)
		base = cursor_u8(c) & 7;
	i->displacement = (int32_t)read_signed(c, i->mode == 1				  ? 1 :
						  i->mode == 2 || (!i->mode && base == 5) ? 4 :
											    0);
}

bool instruction_decode(struct cursor c, struct instruction *i)
{
	size_t start = c.pos, operand_size = 4;
	uint8_t byte, rex = 0;

	while (byte = cursor_u8(&c), first_map[byte] == 'p')
		operand_size = byte == 0x66 ? 2 : operand_size;
	if ((byte & 0xf0) == 0x40) {
		rex = byte;
		byte = cursor_u8(&c);
	}
	*i = (struct instruction){ .opcode = byte == 0x0f ? 0x0f00 | cursor_u8(&c) : byte };
	i->rm = (byte & 7) | (rex & REX_B ? 8 : 0);
	char form = (byte == 0x0f ? second_map : first_map)[i->opcode & 0xff];
	if (i->opcode == 0x0f38 || i->opcode == 0x0f3a)
		cursor_u8(&c);
	if (strchr("mbZtT", form))
		read_modrm(&c, rex, i);
	if (strchr("tT", form) && (i->reg & 7) > 1)
		form = 'm';
	if (rex & REX_W)
		operand_size = form == 'v' ? 8 : 4;
	i->immediate = read_signed(&c, strchr("1bt", form)  ? 1 :
				       strchr("zvZT", form) ? operand_size :
				       form == '2'	    ? 2 :
				       form == 'a'	    ? 8 :
							      0);
	i->length = c.pos - start;
	return !c.failed && form != 'x' && form != 'p' && c.pos - start <= LONGEST_INSTRUCTION;
}
