package callframe

import "bytes"

const wordSize = 8

// The operations of expressions (DW_OP_...).
const (
	exprDeref        = 0x06
	exprAnd          = 0x1a
	exprPlus         = 0x22
	exprPlusConstant = 0x23
	exprShiftLeft    = 0x24
	exprAtLeast      = 0x2a
	exprLiteral      = 0x30
	exprFromRegister = 0x70
)

// cfaOfExpression recognises three common expressions for the CFA: the one that linkers write
// for a PLT, GCC's for a function that realigns its stack, and the one in OpenSSL's assembly
// code. Any other gives CFAUnknown.
func cfaOfExpression(r reader) CFA {
	register, offset := r.Fixed(1)-exprFromRegister, r.SignedLEB()
	rest := r.Rest
	switch {
	case register == RBP && bytes.Equal(rest, []byte{exprDeref}):
		return CFA{Kind: CFAThroughFP, Offset: offset}
	case register == RSP && bytes.Equal(rest, []byte{exprDeref, exprPlusConstant, wordSize}):
		return CFA{Kind: CFAThroughSP, Offset: offset}
	}
	rest, isPLT := bytes.CutPrefix(rest, []byte{exprFromRegister + RIP, 0, exprLiteral + 15, exprAnd})
	if isPLT && register == RSP && offset == wordSize && len(rest) > 0 && rest[0]-exprLiteral < 16 &&
		bytes.Equal(rest[1:], []byte{exprAtLeast, exprLiteral + 3, exprShiftLeft, exprPlus}) {
		return CFA{Kind: CFAInPLT, Offset: int64(rest[0] - exprLiteral)}
	}
	return CFA{}
}
